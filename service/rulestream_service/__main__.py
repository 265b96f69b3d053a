from rulestream_service.cli import main

main(prog_name="rulestream")
