"""Training the convolutional networks. Only these modules need torch."""
