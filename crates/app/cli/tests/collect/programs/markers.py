import asyncio

from npuprof import mstx


@mstx.range("countdown")
def countdown(left):
    return countdown(left - 1) if left else "zero"


@mstx.range("nap", domain="async")
async def nap():
    await asyncio.sleep(0.02)


mstx.mark("开始")
mstx.mark("lone \ud800 and \0", domain="odd")
assert countdown(1) == "zero"
asyncio.run(nap())
try:
    with mstx.range("raises", domain="input"):
        raise KeyError
except KeyError:
    print("finished")
