from tests.support.guides import follow, read_guide


def test_the_guide_gives_what_it_shows(command, sql):
    follow(read_guide("ranking"), command)
    assert sql("SELECT events, positives FROM streamer.totals") == [(6, 3)]
