import time

data = b"x" * (230 << 20)
time.sleep(600)
