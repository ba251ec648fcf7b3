"""Prints what MindSpore asks CANN about a capture: `get_msprof_info.py -dir PROF/host`."""

import argparse
import json
from pathlib import Path

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("-dir", "--collection-dir", type=Path, required=True)
folder = parser.parse_args().collection_dir
try:
    # A device's folder has its id at the end of the name.
    file = min((path for path in folder.glob("info.json*") if path.suffix != ".done"), default=folder / "info.json")
    info = json.loads(file.read_bytes())
    data = {"host_info": {"cpu_info": info.get("CPU", [])}, "version_info": {"drv_version": info.get("drvVersion", 0)}}
    print(json.dumps({"status": 0, "info": "", "data": data}))
except (OSError, ValueError, AttributeError) as error:
    print(json.dumps({"status": 1, "info": f"{folder}: cannot read its info.json: {error}", "data": {}}))
