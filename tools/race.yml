# What the race against XLA needs: JAX with its own CUDA backend.
channels: [conda-forge, nodefaults]
dependencies:
  - python=3.12
  - pip
  - pip:
      - jax[cuda13]==0.11.2
      - matplotlib
