from firesteel.cli import main

main()
