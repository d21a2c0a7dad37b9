- stage:
    fleet-projects:
      - projects/test
    soak-duration: 259200s
- stage:
    fleet-projects:
      - projects/prod
    label-selector: resource.labels.ring=='early'
    soak-duration: 604800s
- stage:
    fleet-projects:
      - projects/prod
    soak-duration: 0s
