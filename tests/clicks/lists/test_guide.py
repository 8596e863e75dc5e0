from tests.support.guides import follow, read_guide


def test_the_guide_gives_what_it_shows(command, sql):
    follow(read_guide("shop"), command)
    assert sql("SELECT list_model FROM streamer.serving_model") == [("blend",)]
