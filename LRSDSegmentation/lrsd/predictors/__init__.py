"""What turns an image and its guides into logits of organ and of lesion."""
