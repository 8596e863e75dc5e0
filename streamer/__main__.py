"""`python -m streamer` is the `streamer` command."""

from streamer.cli.app import main

if __name__ == "__main__":
    main()
