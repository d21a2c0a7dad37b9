- fleet: test
  soak-duration: 3d
- fleet: prod
  upstream-fleet: test
