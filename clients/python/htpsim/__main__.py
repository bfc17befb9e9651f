from htpsim.cli.main import app

app(prog_name="htpsim")
