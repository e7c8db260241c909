"""HTTP requests as steps."""

from replaykit.compiler.http.compiler import Http

COMPILER = Http
