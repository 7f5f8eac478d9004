"""What `import paddle` finds once oar.paddle.install() has put the folder above on the path."""

from oar.paddle._modules import become_paddle

become_paddle()
