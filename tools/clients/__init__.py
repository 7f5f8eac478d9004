"""Real clients of Paddle Inference, on oar and on Paddle."""
