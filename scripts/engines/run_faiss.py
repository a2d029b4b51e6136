"""Sorts 20,000 random vectors by their distance from the first, with faiss on one thread."""

import faiss
import numpy as np

faiss.omp_set_num_threads(1)
vectors = np.random.default_rng(0).standard_normal((20_000, 8), np.float32)
index = faiss.IndexFlatL2(8)
index.add(vectors)
print(index.search(vectors[:1], len(vectors))[1])
