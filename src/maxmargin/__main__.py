from maxmargin._cli import main

main()
