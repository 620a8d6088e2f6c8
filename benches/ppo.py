"""Times PPO on CartPole beside Stable-Baselines3 with the same settings, each on one core.

pip install stable-baselines3 && python benches/ppo.py [WMSWEEP]
"""

import json
import subprocess
import sys
import time

import torch
from gymnasium import Space
from stable_baselines3 import PPO
from stable_baselines3.common.policies import ActorCriticPolicy
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor

STEPS = 8192


class Trunk(BaseFeaturesExtractor):
    """The two hidden layers that the policy and the value share."""

    def __init__(self, observations: Space[object]) -> None:
        super().__init__(observations, features_dim=64)
        self.layers = torch.nn.Sequential(
            torch.nn.Linear(4, 64), torch.nn.ReLU(), torch.nn.Linear(64, 64), torch.nn.ReLU()
        )

    def forward(self, observations: torch.Tensor) -> torch.Tensor:
        features: torch.Tensor = self.layers(observations)
        return features


def peer() -> float:
    """Steps a second, once the libraries are warm."""
    torch.set_num_threads(1)
    agent = PPO(
        ActorCriticPolicy,
        "CartPole-v1",
        learning_rate=lambda left: 3e-4 * left,
        n_steps=128,
        batch_size=32,
        n_epochs=4,
        ent_coef=0.01,
        vf_coef=0.25,
        policy_kwargs={"features_extractor_class": Trunk, "net_arch": []},
        seed=0,
        device="cpu",
    )
    agent.learn(256)
    started = time.perf_counter()
    agent.learn(STEPS)
    return STEPS / (time.perf_counter() - started)


def main() -> None:
    program = sys.argv[1] if len(sys.argv) > 1 else "target/release/wmsweep"
    printed = subprocess.check_output([program, "bench", "ppo", "--format", "json"])
    ours, theirs = json.loads(printed)[0]["per_second"], peer()
    print(f"steps a second: wmsweep {ours:.0f}, Stable-Baselines3 {theirs:.0f}, ratio {ours / theirs:.0f}")


if __name__ == "__main__":
    main()
