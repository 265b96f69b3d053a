"""The `rulestream` command."""

import errno
import os
from typing import Any

import click

from rulestream.formats import UnknownFormatError
from rulestream.runtime.kafka.settings import ClusterError
from rulestream.runtime.rocks import StoreError
from rulestream.settings import SettingError
from rulestream_service.commands.backup import backup
from rulestream_service.commands.classify import classify
from rulestream_service.commands.counts import counts
from rulestream_service.commands.demo import demo
from rulestream_service.commands.evaluate import evaluate
from rulestream_service.commands.export import export
from rulestream_service.commands.formats import formats
from rulestream_service.commands.mine import mine
from rulestream_service.commands.peek import peek
from rulestream_service.commands.replay import replay
from rulestream_service.commands.report import report
from rulestream_service.commands.restore import restore
from rulestream_service.commands.send import send
from rulestream_service.commands.serve import serve
from rulestream_service.commands.worker import worker


class Program(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except SettingError as error:
            raise click.UsageError(str(error)) from None
        except (ClusterError, StoreError, UnknownFormatError) as error:
            raise click.ClickException(str(error)) from None
        except SystemError as error:  # how Ctrl-C comes out of a compiled kernel
            cause: BaseException | None = error
            while isinstance(cause, SystemError):
                cause = cause.__cause__
            if not isinstance(cause, KeyboardInterrupt):
                raise
            raise cause from None
        except OSError as error:
            if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
                raise
            raise click.ClickException(f"{error.strerror}. Free some room, or move TMPDIR") from None


@click.group(cls=Program, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="rulestream")
def main() -> None:
    """A streaming recommender. Every setting is a flag and a RULESTREAM_* environment variable."""
    # Our matrices are small, so more threads would only spin. This must come before numpy is imported.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


main.add_command(replay)
main.add_command(counts)
main.add_command(send)
main.add_command(serve)
main.add_command(evaluate)
main.add_command(report)
main.add_command(mine)
main.add_command(demo)
main.add_command(worker)
main.add_command(backup)
main.add_command(restore)
main.add_command(export)
main.add_command(classify)
main.add_command(peek)
main.add_command(formats)
