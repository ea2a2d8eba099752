- route:
    id: measured
    from:
      uri: "file:{{dir}}/in?readLock=none&initialDelay=0"
      steps:
        - unmarshal:
            csv: {useOrderedMaps: true, lazyLoad: true}
        - split:
            simple: "${body}"
            streaming: true
            steps:
              - filter:
                  simple: "${body[currency]} == 'EUR'"
                  steps:
                    - marshal:
                        json: {library: Jackson}
                    - to:
                        uri: "file:{{dir}}/out"
                        parameters: {fileName: output.txt, fileExist: Append, appendChars: '\n'}
