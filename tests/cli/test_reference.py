from ops.settings_reference import PAGE, reference


def test_the_page_of_commands_and_settings_is_current():
    assert PAGE.read_text(encoding="utf-8") == reference(), "Run: python -m ops.settings_reference"
