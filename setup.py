from pathlib import Path

from setuptools import find_packages, setup

PACKAGES = ("features", "kith", "models", "pipeline", "serving")

setup(
    name="kith",
    version="0.6.0",
    description="From ratings and a trust graph to a served, explainable recommender",
    long_description=Path(__file__).with_name("README.md").read_text(encoding="utf-8"),
    long_description_content_type="text/markdown",
    python_requires=">=3.14,<3.15",  # TensorFlow and Beam have no build for 3.15
    packages=find_packages(include=[f"{name}*" for name in PACKAGES]),
    package_data={"": ["*.html", "*.css", "*.js", "py.typed"]},
    entry_points={"console_scripts": ["kith = kith.__main__:main"]},
    install_requires=[
        "apache-beam>=2.79,<3",
        "filelock>=3.16",
        "google-crc32c>=1.6",  # Beam's TFRecord IO needs it
        "grpcio>=1.70,<2",
        "httptools>=0.6",
        "importlib-resources>=6",  # TFDS imports it without declaring it
        "jinja2>=3.1,<4",
        "matplotlib>=3.9,<4",
        "numpy>=2.2,<3",
        "orjson>=3.10,<4",
        "pandas>=3,<4",
        "prometheus-client>=0.21,<1",
        "protobuf>=6.31.1,<8",
        "pyarrow>=21",
        "pydantic>=2.9,<3",
        "scipy>=1.15,<2",
        "starlette>=1,<2",
        "tensorboard>=2.20,<3",
        "tensorflow>=2.22,<2.23",
        "tensorflow-datasets>=4.9.10,<5",
        "tensorflow-recommenders>=0.7.7,<0.8",
        "tensorflow-serving-api>=2.22,<2.23",  # the schemas of gRPC and of the warm-up records
        "tf-keras>=2.22,<2.23",
        "tqdm>=4.66,<5",
        "urllib3>=2,<3",
        "uvicorn>=0.35,<1",
        "uvloop>=0.21; sys_platform != 'win32'",
    ],
    extras_require={
        "gpu": ["tensorflow[and-cuda]>=2.22,<2.23"],
        "dask": ["apache-beam[dask]>=2.79,<3"],
        "test": [
            "apache-beam[dask]",
            "httpx",
            "psutil",
            "hypothesis",
            "markdown-it-py",
            "mypy",
            "playwright",
            "pytest",
            "pytest-xdist",
            "ranx",
            "ruff",
        ],
    },
)
