from scorewatch.launch import main

main()
