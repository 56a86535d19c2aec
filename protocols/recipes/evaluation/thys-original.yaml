# As the code of Thys, Van Ranst and Goedemé (2019) does it.
based_on: thys
score: thys
placement:
  sampling: point
  median_px: 7
