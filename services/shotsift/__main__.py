from shotsift.cli.main import run

run()
