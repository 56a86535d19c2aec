based_on: higher-order-k1
successive: true
