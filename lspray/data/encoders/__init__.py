"""Images and text as vectors, by a frozen pretrained network. Only the `*network` modules import PyTorch."""
