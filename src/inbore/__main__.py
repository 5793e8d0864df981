from inbore.cli import main

main()
