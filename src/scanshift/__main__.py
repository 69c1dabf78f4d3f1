from scanshift.cli import main

main()
