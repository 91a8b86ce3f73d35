from torchmatrix.cli.main import main

main()
