apiVersion: 1
providers:
  - name: topdownd
    folder: topdownd
    type: file
    options:
      path: /usr/share/topdownd/dashboards
