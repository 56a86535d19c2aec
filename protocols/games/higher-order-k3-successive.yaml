based_on: higher-order-k3
successive: true
