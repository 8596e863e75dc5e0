"""What every secured set-up must do."""

# Every password in these tests holds it, and every token starts with the second.
SECRET = "s3cr3t"
TOKEN_START = "eyJhbGciOiAibm9uZSJ9"


def assert_no_secret(*texts):
    for text in texts:
        assert SECRET not in text, text
        assert TOKEN_START not in text, text


def assert_one_sentence(result, cause):
    assert result.returncode == 1, result.stderr
    line, *more = result.stderr.splitlines()
    assert not more, result.stderr
    assert line.startswith("streamer: "), line
    assert cause in line, line
    assert_no_secret(line, result.stdout)


def send_clicks(broker, count, topic=None):
    events = [{"user": f"u{n % 7}", "item": "ad", "clicked": n % 4 == 0} for n in range(count)]
    broker.send(topic or broker.interactions, events)


def assert_counts_in_secret(broker, command, sql, **settings):
    """A consumer counts, with its logging at the most talkative, and shows no secret."""
    send_clicks(broker, 40)
    result = command("consume", "--drain", log_level="debug", **settings)
    assert_no_secret(result.stdout, result.stderr)
    assert sql("SELECT events, positives FROM streamer.totals") == [(40, 10)]
