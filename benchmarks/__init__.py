"""Run each from the checkout, on an idle computer: python -m benchmarks.NAME"""
