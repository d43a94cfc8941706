"""A simulated rig in a process of its own, which runs on whether or not anyone controls it.

It is a heated block in a draught. Its clock is fast, so that the guide takes minutes.
"""

import select
import struct
import subprocess
import sys
import time

import numpy as np

MESSAGE = struct.Struct("<3d")
LAG, HEATING = 0.4, 60.0  # seconds; kelvin above the room, at full power
ROOM, CUT_OUT = 20.0, 70.0  # degrees Celsius


class Rig:
    """The connection to it."""

    def __init__(self, seed: int = 0) -> None:
        command, pipe = [sys.executable, __file__, str(seed)], subprocess.PIPE
        self.process = subprocess.Popen(command, stdin=pipe, stdout=pipe, bufsize=0)
        self.read()

    def write(self, power: np.ndarray) -> None:
        self.process.stdin.write(MESSAGE.pack(1, power[0], 0))

    def read(self) -> tuple[np.ndarray, np.ndarray]:
        """The temperature and its set-point, and the power that the cut-out lets through."""
        self.process.stdin.write(MESSAGE.pack(0, 0, 0))
        *observation, power = MESSAGE.unpack(self.process.stdout.read(MESSAGE.size))
        return np.array(observation), np.array([power])

    def close(self) -> None:
        self.process.communicate()


class PI:
    """The cautious controller that runs it today."""

    integral = 0.3

    def __call__(self, observation: np.ndarray) -> np.ndarray:
        error = observation[1] - observation[0]
        self.integral = np.clip(self.integral + 0.0005 * error, 0, 1)
        return np.array([0.015 * error + self.integral])


def simulate(seed: int) -> None:
    random, then = np.random.default_rng(seed), time.monotonic()
    temperature, set_point, asked, power = 38.0, 40.0, 0.3, 0.3
    with open(0, "rb", buffering=0) as requests, open(1, "wb", buffering=0) as answers:
        while True:
            has_request = select.select([requests], [], [], 0.05)[0]
            seconds, then = time.monotonic() - then, time.monotonic()
            temperature += (1 - np.exp(-seconds / LAG)) * (ROOM + HEATING * power - temperature)
            if random.random() < seconds:
                set_point = random.uniform(35, 50)
            if has_request:
                if not (request := requests.read(MESSAGE.size)):
                    return
                is_command, value, _ = MESSAGE.unpack(request)
                if is_command:
                    asked = value
                else:
                    answers.write(
                        MESSAGE.pack(temperature + random.normal(0, 0.02), set_point, power)
                    )
            power = asked if temperature < CUT_OUT else 0.0


if __name__ == "__main__":
    simulate(int(sys.argv[1]))
