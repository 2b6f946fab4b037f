from playtell.cli import main

main(prog_name="playtell")
