"""Tracks a moving point with a Kalman filter that stays on the device and gets one observation at a time.

JAX_PLATFORMS=troupe,cpu ./dev python examples/kalman.py
"""

import time

import jax
import jax.numpy as jnp
import numpy as np

from jax_plugins import troupe

STEPS = 1000
STEP_SECONDS = 0.01
SENSOR_NOISE = 0.5

# The state is a position and a velocity in the plane, and the sensor sees the position.
MOTION = np.eye(4) + STEP_SECONDS * np.eye(4, k=2)
SENSOR = np.eye(2, 4)
MOTION_COVARIANCE = np.diag([0, 0, 1e-3, 1e-3])
SENSOR_COVARIANCE = SENSOR_NOISE**2 * np.eye(2)

Belief = tuple[jax.Array, jax.Array]  # The state's mean and covariance.


def predict(belief: Belief) -> Belief:
    mean, covariance = belief
    return mean @ MOTION.T, jnp.dot(MOTION, covariance) @ MOTION.T + MOTION_COVARIANCE


def correct(belief: Belief, observation: jax.Array) -> Belief:
    mean, covariance = belief
    surprise_covariance = SENSOR @ covariance @ SENSOR.T + SENSOR_COVARIANCE
    gain = jnp.linalg.solve(surprise_covariance, SENSOR @ covariance).T
    return mean + gain @ (observation - SENSOR @ mean), covariance - gain @ SENSOR @ covariance


@jax.jit
def track(belief: Belief) -> Belief:
    def step(_: int, belief: Belief) -> Belief:
        observation = troupe.infeed(jax.ShapeDtypeStruct((2,), jnp.float32))
        mean, covariance = correct(predict(belief), observation)
        troupe.outfeed(mean[:2])
        return mean, covariance

    final: Belief = jax.lax.fori_loop(0, STEPS, step, belief)
    return final


def main() -> None:
    times = STEP_SECONDS * np.arange(STEPS)
    path = np.stack([times, 3 * np.sin(times / 2)], axis=1)
    observations = path + np.random.default_rng(0).normal(0, SENSOR_NOISE, path.shape)

    # The call returns at once. The loop runs on the device, and waits there for each observation.
    mean, _ = track((jnp.zeros(4), jnp.eye(4)))

    estimates, delays = [], []
    for observation in observations:
        sent = time.perf_counter()
        troupe.put(observation)
        estimates.append(troupe.get())
        delays.append(time.perf_counter() - sent)

    print(f"sensor's mean error: {np.linalg.norm(observations - path, axis=1).mean():.3f}")
    print(f"filter's mean error: {np.linalg.norm(np.array(estimates) - path, axis=1).mean():.3f}")
    print(f"last velocity:       {np.asarray(mean)[2:].round(2)}")
    print(f"median delay:        {np.median(delays) * 1e6:.0f} us")


if __name__ == "__main__":
    main()
