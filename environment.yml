# The conda and Binder route. A test keeps this list in step with pyproject.toml.
name: gctutor
channels:
  - conda-forge
dependencies:
  - python=3.12  # repo2docker reads only this form, and would otherwise start from an older Python
  - anywidget>=0.9
  - charset-normalizer>=3.4.7
  - ipykernel>=7.1
  - ipython>=8.20
  - ipywidgets>=8.1
  - joblib>=1.3
  - jupyter_client>=8.6
  - jupyter_server>=2.14
  - jupyterlab>=4.4
  - lazy-loader>=0.4
  - llvmlite>=0.44
  - matplotlib-base>=3.10
  - nbclient>=0.10
  - nbformat>=5.10
  - networkx>=3.3
  - numba>=0.61
  - numpy>=2.0
  - pandas>=2.2.2
  - pillow>=10.1
  - scipy>=1.15
  - sympy>=1.13
  - tqdm>=4.66
  - traitlets>=5.14
  - nbval>=0.11
  - pip
  - pip:
      - -e .
