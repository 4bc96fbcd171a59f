"""`ask-llm-mcp` with a broker: passing lines. It imports only the standard library."""

import os
import socket
import threading


def relay(broker: socket.socket) -> int:
    def upwards() -> None:
        while data := os.read(0, 2**16):
            broker.sendall(data)
        broker.shutdown(socket.SHUT_WR)

    threading.Thread(target=upwards, daemon=True).start()
    with open(1, "wb", closefd=False) as host:
        while data := broker.recv(2**16):
            host.write(data)
            host.flush()
    return 0
