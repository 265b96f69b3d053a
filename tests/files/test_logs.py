import pytest

BROWSER = "Mozilla/5.0 (X11; Linux x86_64; rv:128.0) Gecko/20100101 Firefox/128.0"
CRAWLER = "Mozilla/5.0 (compatible; Googlebot/2.1)"


def line(request, address="192.0.2.1", status=200, agent=BROWSER, more=""):
    tail = f' "-" "{agent}"' if agent else ""
    return f'{address} - - [05/Jan/2024:09:05:30 -0500] "{request} HTTP/1.1" {status} 512{tail}{more}\n'


def test_only_successful_page_views_by_people_are_kept(read):
    log = [
        line("GET /a?token=secret#top"),
        line("GET /b.html;jsessionid=1", status=304),
        line("GET /logo.PNG"),
        line("GET /app.js?v=2"),
        line("GET /gone", status=404),
        line("POST /form"),
        line("GET /c", agent=CRAWLER),
        line("GET /robots.txt", "192.0.2.9", agent=None),
        line("GET /d", "192.0.2.9", agent=None),
    ]
    assert [(e["item"], e["time"]) for e in read("".join(log))] == [
        ("/a", 1704463530),
        ("/b.html", 1704463530),
    ]


def test_a_visitor_has_one_name_across_files_and_it_owes_nothing_to_the_address(read):
    def names(first, second):
        logs = line("GET /a", first) + line("GET /a", second), line("GET /b", first)
        return [event["user"] for event in read(*logs, zipped=True)]

    one, other, again = names("192.0.2.1", "192.0.2.2")
    assert one == again != other
    assert names("198.51.100.7", "2001:db8::1") == [one, other, again]


def test_visitors_behind_one_proxy_are_told_apart(read):
    events = read("".join(line("GET /a", more=f' "198.51.100.{n}"') for n in (1, 2)))
    assert events[0]["user"] != events[1]["user"]


@pytest.mark.parametrize("log_format", [None, '%h %l %u %t "%r" %>s %b'])
def test_a_broken_line_is_reported_without_its_address(read, capsys, log_format):
    good = line("GET /a", agent=None)
    assert len(read(good + good[:40] + "\n" + good, log_format=log_format)) == 2
    reports = capsys.readouterr().err
    assert "1:2: " in reports
    assert "192.0.2.1" not in reports


def test_a_page_is_one_item_with_or_without_its_slash_and_keeps_the_query_that_names_it(read, capsys):
    log = "".join(line(f"GET {target}") for target in ("/a/", "/a", "/", "/p?utm=x&product_id=7", "/q?no=8"))
    assert [event["item"] for event in read(log)] == ["/a", "/a", "/", "/p?product_id=7", "/q"]
    assert "--keep-query names them: 1 utm, 1 no" in capsys.readouterr().err
    assert read(log, keep_query=("no",))[-1]["item"] == "/q?no=8"


REQUESTS = [("/a", 200), ("/app.css", 200), ("/gone", 404), ("/b", 200)]
W3C = "#Version: 1.0\n#Fields: date time c-ip cs-method cs-uri-stem cs-uri-query sc-status cs(User-Agent)\n"


@pytest.mark.parametrize(
    ("header", "row", "field"),
    [
        (W3C, "2024-01-05 14:05:30 192.0.2.1 GET %s - %d Mozilla/5.0+(X11;+Linux)+Firefox/128.0", {}),
        (W3C, "2024-01-05\t14:05:30\t192.0.2.1\tGET\t%s\t-\t%d\tMozilla/5.0", {}),
        ("ip,url,status,timestamp\n", "192.0.2.1,https://shop.example%s,%d,1704463530", {}),
        (
            "",
            '{"ip": "192.0.2.1", "path": "%s", "status": %d, "date": "2024-01-05T14:05:30Z"}',
            {"user": "ip"},
        ),
        (
            "",
            '{"remote_addr": "192.0.2.1", "request": "GET %s HTTP/1.1", "status": "%d", '
            '"time_local": "05/Jan/2024:09:05:30 -0500"}',
            {},
        ),
    ],
)
def test_a_log_of_any_shape_is_filtered_and_hides_its_addresses(read, header, row, field):
    events = read(header + "".join(row % request + "\n" for request in REQUESTS), field=field)
    assert [(event["item"], event["time"]) for event in events] == [("/a", 1704463530), ("/b", 1704463530)]
    assert events[0]["user"] == events[1]["user"]
    assert "192.0.2.1" not in str(events)
