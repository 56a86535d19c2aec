based_on: higher-order-k1
k: 3
