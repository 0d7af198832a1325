from otel_pt2.desk.cli.main import main

raise SystemExit(main())
