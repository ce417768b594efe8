from monster.cli.app import main

main()
