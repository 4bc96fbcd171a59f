"""One folder for each thing that askllm does. Its `run.py` reads as its pipeline.

The modules beside the folders are the parts that several features share.
"""
