from tests.catalogue.test_assignments import messages
from tests.support.guides import follow, read_guide


def test_the_guide_gives_what_it_shows(broker, command):
    topic = broker.create()
    follow(read_guide("offers").replace('"assignments"', f'"{topic}"'), command)
    assert messages(broker, topic).keys() == {"o1", "o2"}
