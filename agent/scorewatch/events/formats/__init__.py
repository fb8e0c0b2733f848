"""Each format turns a chunk into `Records`: raw columns for some paths, or whole documents."""
