"""The backward pass: the trace, images of memory, and the transposed solve."""
