"""Mathematics for kernels: elementary functions, vectors, helices and small matrices."""
