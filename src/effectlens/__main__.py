"""`python -m effectlens`."""

from effectlens._cli.main import main

if __name__ == "__main__":
    main()
