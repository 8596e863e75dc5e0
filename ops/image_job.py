"""The main job, which ops/try-image runs inside the image. Its argument holds the addresses."""

import json
import os
import socket
import subprocess
import sys
import time
from pathlib import Path
from urllib.request import urlopen


def streamer(*arguments):
    print("$ streamer", *arguments, flush=True)
    output = subprocess.check_output(["streamer", *arguments], text=True)
    print(output)
    return output


def count_and_fit():
    clicks = (f"u{n % 150},hat{n % 13},{int(n % 13 < 4 and n % 7 < 5)}\n" for n in range(3000))
    products = (f"{kind}{n},{kind} {n},{kind}\n" for kind in ("hat", "mug") for n in range(150))
    Path("interactions.csv").write_text("user,item,clicked\n" + "".join(clicks))
    Path("products.csv").write_text("id,title,category\n" + "".join(products))
    streamer("migrate")
    for kind in ("interactions", "products"):
        streamer("send", kind, f"{kind}.csv")
    streamer("consume", "--drain")
    streamer("work", "--once")
    assert "hat" in streamer("sql", "SELECT * FROM recommend('new', 3)")
    assert "mug" in streamer("sql", "SELECT * FROM classify('red mug') LIMIT 1")
    assert "factors" in streamer("status")


def serve():
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with subprocess.Popen(["streamer", "dashboard", "--port", str(port)]) as dashboard:
        try:
            while dashboard.poll() is None and socket.socket().connect_ex(("127.0.0.1", port)):
                time.sleep(0.2)
            for path, text in {"": "Streamer", "healthz": "true", "metrics": "events 3000"}.items():
                assert text in urlopen(f"http://127.0.0.1:{port}/{path}").read().decode(), path
        finally:
            dashboard.terminate()


if __name__ == "__main__":
    assert os.getuid() != 0, "The image runs as root."
    for name, address in json.loads(Path(sys.argv[1]).read_text()).items():
        os.environ[f"STREAMER_{name.upper()}"] = address
    count_and_fit()
    serve()
    print("The image counted 3,000 events, fitted its models, and served the dashboard.")
