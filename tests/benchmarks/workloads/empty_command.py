"""The least that a typer command can cost."""

import typer

app = typer.Typer()


@app.command()
def run():
    pass


app()
