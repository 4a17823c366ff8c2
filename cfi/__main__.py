from cfi.cli import main

main()
