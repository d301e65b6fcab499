import os
import time

print("serving from", os.getcwd(), flush=True)
time.sleep(3600)
