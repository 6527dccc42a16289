from cogsmith.cli import main

main()
