from motewatch.cli import main

main()
