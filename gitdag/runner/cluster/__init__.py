"""Running attempts on Dask workers. Nothing outside this package imports Dask."""


def serve(ticket: bytes) -> None:
    """The Dask task. It is here so that the scheduler, which unpickles it, imports no more."""
    from gitdag.runner.cluster.worker import serve

    serve(ticket)
