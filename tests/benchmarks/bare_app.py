"""The least that FastAPI can do, as a baseline. Usage: bare_app.py PORT"""

import sys

import uvicorn
from fastapi import FastAPI, Request, Response
from fastapi.responses import StreamingResponse

app = FastAPI()
chunks = []


@app.get("/healthz")
async def empty():
    return Response()


@app.put("/data")
async def keep(request: Request):
    chunks[:] = [chunk async for chunk in request.stream()]


@app.get("/data")
async def give_back():
    async def kept():
        for chunk in chunks:
            yield chunk

    return StreamingResponse(kept(), headers={"Content-Length": str(sum(map(len, chunks)))})


uvicorn.run(app, port=int(sys.argv[1]), log_level="warning", access_log=False)
