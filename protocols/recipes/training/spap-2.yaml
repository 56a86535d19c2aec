based_on: spap-1
slic: {clusters: 3600}
